package outbox

import "iter"

// Map makes a message of each item as it is needed, for [Queue.Stream].
func Map[Item, T any](items iter.Seq[Item], message func(Item) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if !yield(message(item)) {
				return
			}
		}
	}
}
