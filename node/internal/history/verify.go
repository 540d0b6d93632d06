package history

import (
	"encoding/binary"
	"fmt"
	"io"

	"go.etcd.io/bbolt"
)

// The parts of bbolt's pages, whose numbers are in the machine's byte order.
const (
	headerSize, elementSize, bucketSize = 16, 16, 16
	branchPage, leafPage                = 1, 2
	bucketElement                       = 1
)

// verify checks that the file's pages form a tree. One wrong bit in a page's size or
// in a pointer would have bbolt exhaust the stack or the memory, which no recover
// catches, at every start. Tx.Check is open to the same.
func verify(tx *bbolt.Tx, file io.ReaderAt, pageSize int64) error {
	v := verifier{tx: tx, file: file, pageSize: pageSize, seen: make([]bool, tx.Size()/pageSize)}
	if err := v.tree(uint64(tx.Cursor().Bucket().RootPage())); err != nil {
		return err
	}
	// All that is neither in the tree nor free is the list of free pages.
	for id := 2; id < len(v.seen); id++ {
		if v.seen[id] {
			continue
		}
		switch page, err := tx.Page(id); {
		case err != nil:
			return err
		case page.Type == "free":
		case page.Type != "freelist" || !v.claim(uint64(id), uint64(uint32(page.OverflowCount))):
			return fmt.Errorf("%w: page %d belongs nowhere", errDamaged, id)
		}
	}
	return nil
}

type verifier struct {
	tx       *bbolt.Tx
	file     io.ReaderAt
	pageSize int64
	seen     []bool // by page
}

// claim reports whether a page and its overflow are in the file, and used for nothing else.
func (v *verifier) claim(first, overflow uint64) bool {
	for id := first; id <= first+overflow; id++ {
		if id >= uint64(len(v.seen)) || v.seen[id] {
			return false
		}
		if page, err := v.tx.Page(int(id)); err != nil || page.Type == "free" {
			return false
		}
		v.seen[id] = true
	}
	return true
}

func (v *verifier) tree(id uint64) error {
	info, _ := v.tx.Page(int(min(id, uint64(len(v.seen)))))
	if info == nil || !v.claim(id, uint64(uint32(info.OverflowCount))) {
		return fmt.Errorf("%w: page %d is out of place", errDamaged, id)
	}
	page := make([]byte, int64(1+info.OverflowCount)*v.pageSize)
	if _, err := v.file.ReadAt(page, int64(id)*v.pageSize); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return v.elements(page)
}

// elements checks a page's contents. Whatever runs past its end panics, which guard takes for damage.
func (v *verifier) elements(page []byte) (err error) {
	order := binary.NativeEndian
	kind, count := order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) {
		return fmt.Errorf("%w: a page is of no known kind", errDamaged)
	}
	for i := 0; i < count && err == nil; i++ {
		element := page[headerSize+i*elementSize:]
		field := func(n int) uint32 { return order.Uint32(element[4*n:]) }
		if kind == branchPage { // the place and size of a key, and a child
			_ = element[field(0):][:field(1)]
			err = v.tree(order.Uint64(element[8:]))
			continue
		}
		// Flags, and the place and sizes of a key and a value.
		value := element[field(1):][field(2):][:field(3):field(3)]
		switch {
		case field(0)&bucketElement == 0:
		case order.Uint64(value) == 0: // a small bucket has its page in its value
			err = v.elements(value[bucketSize:])
		default:
			err = v.tree(order.Uint64(value))
		}
	}
	return err
}
