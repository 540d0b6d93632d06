package limit

import (
	"crypto/sha256"
	"fmt"

	"github.com/hotkey/hotkey/detector"
)

// FitKey swaps the end of a key that is too long to count for its digest. Callers
// often choose such keys, and must not escape a limit by padding one.
func FitKey(key string) string {
	if len(key) <= detector.MaxKeyLen {
		return key
	}
	return fmt.Sprintf("%s%x", key[:detector.MaxKeyLen-2*sha256.Size], sha256.Sum256([]byte(key)))
}
