package front

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hotkey/hotkey/internal/rediskeys"
	"github.com/hotkey/hotkey/internal/resp"
)

// keySpec says where some keys are among a command's arguments, as COMMAND does.
type keySpec struct {
	// The keys begin at index, or else after the keyword, which is sought from index on.
	index   int
	keyword string
	// If counted, their number is at countAt and the first at first, both from that beginning.
	counted        bool
	countAt, first int
	// Otherwise the last is at last from the beginning or, if that is negative, from the
	// end. With a limit above 1, only that fraction of the arguments are keys.
	last, limit int
	step        int
}

// writtenKeySpecs reads an entry of COMMAND, and reports whether the specs find all that it writes.
func writtenKeySpecs(entry resp.Value) (specs []keySpec, complete bool) {
	if len(entry.Item(8).Items) == 0 { // before Redis 7, or a command without keys
		first, last := number(entry.Item(3)), number(entry.Item(4))
		if last > 0 {
			last -= first
		}
		return []keySpec{{index: first, last: last, step: number(entry.Item(5))}}, first > 0 && !has(entry.Item(2), "movablekeys")
	}
	complete = true
	for _, item := range entry.Item(8).Items {
		if has(item.Field("flags"), "RO") {
			continue
		}
		begin, find := item.Field("begin_search").Field("spec"), item.Field("find_keys").Field("spec")
		spec := keySpec{
			index: number(begin.Field("index")) + number(begin.Field("startfrom")), keyword: begin.Field("keyword").Text,
			counted: item.Field("find_keys").Field("type").Text == "keynum",
			countAt: number(find.Field("keynumidx")), first: number(find.Field("firstkey")),
			last: number(find.Field("lastkey")), limit: number(find.Field("limit")), step: number(find.Field("keystep")),
		}
		if spec.step == 0 { // the server cannot say, as for SORT
			spec, complete = keySpec{index: 2, keyword: "store", step: 1}, false
		}
		specs = append(specs, spec)
	}
	return specs, complete
}

func number(v resp.Value) int {
	n, _ := strconv.Atoi(v.Text)
	return n
}

// eachKey yields the keys that a spec finds among args, which may be malformed.
func eachKey[Arg any](k keySpec, args []Arg, text func(Arg) string, yield func(Arg)) {
	begin := k.index
	if k.keyword != "" {
		from := min(max(k.index, 1), len(args))
		found := slices.IndexFunc(args[from:], func(arg Arg) bool { return strings.EqualFold(text(arg), k.keyword) })
		if begin = from + found + 1; found < 0 {
			return
		}
	}
	if begin <= 0 || k.step <= 0 || begin+k.countAt >= len(args) {
		return
	}
	last := begin + k.last
	switch {
	case k.counted:
		count, _ := strconv.Atoi(text(args[begin+k.countAt]))
		begin += k.first
		last = begin + (min(max(count, 0), len(args))-1)*k.step
	case k.last < 0:
		last = begin + (len(args)-begin)/max(k.limit, 1) + k.last
	}
	for i := begin; i <= last && i < len(args); i += k.step {
		yield(args[i])
	}
}

// changesOf returns what a command may change. It copies the keys.
func changesOf[Arg any](c *cache, command *command, args []Arg, text func(Arg) string) changes {
	if len(c.config.Prefixes) == 0 || rediskeys.IsTierRead(args, text) {
		return changes{}
	}
	changed := changes{all: command.kind == sweeping, unnamed: command.kind == unknown}
	add := func(arg Arg) {
		if key := text(arg); c.covers(key) {
			changed.keys = append(changed.keys, strings.Clone(key))
		}
	}
	for _, spec := range command.writes {
		eachKey(spec, args, text, add)
	}
	if command == unlisted {
		for _, key := range rediskeys.Written(args, text) {
			add(key)
		}
	}
	return changed
}

func asIs(arg string) string { return arg }
