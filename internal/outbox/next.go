package outbox

import "slices"

// Next returns what is queued, for a caller that carries it by itself and so has no use for Drain.
func (q *Queue[T]) Next() (messages []T) {
	for _, e := range q.take() {
		if e.sequence == nil {
			messages = append(messages, e.message)
			continue
		}
		messages = slices.AppendSeq(messages, e.sequence)
		q.endSequence()
	}
	return messages
}
