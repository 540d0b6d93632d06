package report

// Target is what a line must reach.
type Target struct {
	text string
	met  func(ours, theirs float64) bool
}

// AtMost bounds our own figure.
func AtMost(limit float64) Target {
	return Target{"at most " + Number(limit), func(ours, _ float64) bool { return ours <= limit }}
}

// AtMostTimes bounds the ratio of our figure to the peer's from above.
func AtMostTimes(ratio float64) Target {
	return Target{"at most " + Number(ratio) + "×", func(ours, theirs float64) bool { return ours <= ratio*theirs }}
}

// AtLeastTimes bounds the ratio of our figure to the peer's from below.
func AtLeastTimes(ratio float64) Target {
	return Target{"at least " + Number(ratio) + "×", func(ours, theirs float64) bool { return ours >= ratio*theirs }}
}
