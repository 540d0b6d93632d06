package wire

import "fmt"

// Protocol is the version of what clients and nodes say to each other on links.
const Protocol = 2

// CheckProtocol refuses the other side's version, unless it is this one's.
func CheckProtocol(other string, version uint32) error {
	if version == Protocol {
		return nil
	}
	// Version 1 did not state itself.
	return fmt.Errorf("the %s speaks version %d of the link protocol, and version %d is needed; the SDK and the nodes must be upgraded together, as the changelog says",
		other, max(version, 1), Protocol)
}

// MaxPrefixes caps the prefixes of one invalidation, since every client tries each on all its keys.
const MaxPrefixes = 100

// RepeatStore begins the name under which a cache that repeats its invalidations
// shows among the tiers. For a writer that does not, a node then asks one client that does.
const RepeatStore = "repeat:"
