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
	for _, effort := range []Effort{Thorough, Glance} {
		require.InDelta(t, about, Func[V](effort)(value), 1000+float64(about)/10, "%T, %+v", value, effort)
	}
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

type tree struct{ Left, Right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

func TestAGlanceFollowsFewReferences(t *testing.T) {
	const nodeBytes = 16
	value := grow(16)
	require.InDelta(t, nodeBytes<<16, Func[*tree](Thorough)(value), 100)
	require.Less(t, Func[*tree](Glance)(value), int64(nodeBytes*Glance.visits))
}

func BenchmarkList(b *testing.B) {
	type row struct {
		Name  string
		Tags  []string
		Attrs map[string]string
	}
	rows := make([]*row, 1000)
	for i := range rows {
		rows[i] = &row{"lamp", []string{"home", "light"}, map[string]string{"colour": "red", "size": "small"}}
	}
	for name, effort := range map[string]Effort{"thorough": Thorough, "glance": Glance} {
		b.Run(name, func(b *testing.B) {
			bytes := Func[[]*row](effort)
			for b.Loop() {
				bytes(rows)
			}
			b.ReportMetric(float64(bytes(rows)), "estimate")
		})
	}
}
