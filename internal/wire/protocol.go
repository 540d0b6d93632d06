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
