package weigh

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/hotkey/hotkey/proto/hotkey/v1"
)

const large = 1 << 20

func weighs[V any](t *testing.T, about int, value V) {
	t.Helper()
	require.InDelta(t, about, Func[V]()(value), 1000+float64(about)/10, "%T", value)
}

func TestALargeValueIsSeenWhereverItLies(t *testing.T) {
	type page struct {
		When  time.Time
		parts map[string]any
		next  *page
	}
	text := strings.Repeat("x", large)
	circle := &page{When: time.Now(), parts: map[string]any{"body": []string{text}}}
	circle.next = circle

	weighs(t, 8, 1)
	weighs(t, large, text)
	weighs(t, large, []byte(text)[:1])
	weighs(t, large, [1][]int64{make([]int64, large/8)})
	weighs(t, large, circle)
	weighs(t, large, strings.SplitAfter(strings.Repeat(text[:1023]+",", 1024), ","))
	weighs(t, large, []*page{circle, circle})
	weighs(t, large, bytes.NewBufferString(text))
	weighs[any](t, large, &text)
	weighs[*page](t, 0, nil)

	message := &pb.Hello{App: text}
	_ = message.String() // which ties it to the descriptors of its file
	weighs(t, large, message)
}

func TestWhatAMutexGuardsIsNotFollowed(t *testing.T) {
	type registry struct {
		sync.Mutex
		rows map[int]string
		body []byte
	}
	weighs(t, large, &registry{body: make([]byte, large), rows: map[int]string{1: strings.Repeat("x", large)}})
	weighs(t, 0, struct{ From *registry }{&registry{rows: map[int]string{1: strings.Repeat("x", large)}}})
}
