package detector

// Measure is something that is counted for each key, and has a threshold.
type Measure uint8

// The measures. Only reads make a key hot.
const (
	Reads Measure = iota
	Writes
	Bytes // read
	// Measures is how many there are.
	Measures
)

func (m Measure) String() string { return [...]string{"reads", "writes", "bytes"}[m] }

// Usage is what was done to one key, besides its reads.
type Usage struct {
	Key    string
	Writes uint32
	Bytes  uint64 // read
	Size   uint32 // of the value, or 0 if that is not known
	Local  uint32 // reads that were served from a client's memory
	// Calls that the key's limit admitted and refused.
	Admitted, Refused uint32
}
