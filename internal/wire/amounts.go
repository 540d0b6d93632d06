package wire

import (
	"fmt"
	"time"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

// DemandInterval is how often a client states its demand for limited keys.
const DemandInterval = 300 * time.Millisecond

// maxAmount is more calls a second than any client makes.
const maxAmount = 1e12

// DecodeAmounts converts and checks a list of positive numbers by key.
func DecodeAmounts(encoded *pb.Amounts) (map[string]float64, error) {
	keys, amounts := encoded.GetKeys(), encoded.GetAmounts()
	if len(keys) != len(amounts) {
		return nil, fmt.Errorf("malformed amounts: %d keys but %d numbers", len(keys), len(amounts))
	}
	byKey := make(map[string]float64, len(keys))
	for i, amount := range amounts {
		if inRange := amount > 0 && amount <= maxAmount; !inRange { // NaN is not
			return nil, fmt.Errorf("malformed amounts: number %d is %v", i+1, amount)
		}
		byKey[string(keys[i])] = amount
	}
	return byKey, nil
}
