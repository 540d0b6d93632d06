package rulesfile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/hotkey/hotkey/detector"
)

func parseNumber(text string, lowest, highest uint64) (uint64, error) {
	// Programs that write JSON may spell 2000 as 2000.0.
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.ReplaceAll(text, "_", ""), ".0"), 10, 64)
	if err != nil || number < lowest || number > highest {
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d, in plain digits", text, lowest, highest)
	}
	return number, nil
}

func parseCount(text string) (uint32, error) {
	count, err := parseNumber(text, 1, math.MaxUint32)
	return uint32(count), err
}

func parseBytes(text string) (uint64, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > detector.MaxBytesThreshold {
		return 0, fmt.Errorf("%.40q is not a size from 1 byte to 1 PiB, such as 64MiB", text)
	}
	return bytes, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a duration; it needs a unit of ms, s, m or h, as in 10s", text)
	}
	if d <= 0 {
		return 0, errors.New("must be more than zero")
	}
	return d, nil
}

func parseMode(text string) (detector.Mode, error) {
	for _, mode := range []detector.Mode{detector.ModeCache, detector.ModeObserve, detector.ModeIgnore} {
		if strings.EqualFold(text, mode.String()) {
			return mode, nil
		}
	}
	return 0, fmt.Errorf("%.40q is not cache, observe or ignore", text)
}

func parseLimit(text string) (detector.Limit, error) {
	calls, period, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	count, err := parseCount(calls)
	if err != nil {
		return detector.Limit{}, err
	}
	if !strings.ContainsAny(period, "0123456789") {
		period = "1" + period
	}
	per, err := parseDuration(period)
	if err != nil {
		return detector.Limit{}, fmt.Errorf("%.40q is not a rate such as 500/s, 100/m, 20/h or 5/10s", text)
	}
	return detector.Limit{Count: count, Per: per}, nil
}
