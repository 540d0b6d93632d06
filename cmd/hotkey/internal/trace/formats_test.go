package trace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// told spells out each record, with its time in seconds after noon.
func told(t *testing.T, text string, options Options) (lines []string) {
	t.Helper()
	records, err := read(text, options)
	require.NoError(t, err, text)
	for _, r := range records {
		verb := map[bool]string{false: "read", true: "write"}[r.Write]
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%g %s %s x%d %s", r.Time.Sub(noon).Seconds(), verb, r.Key, r.Count, r.Client)))
	}
	return lines
}

func TestWebLogs(t *testing.T) {
	for _, layout := range []string{
		`192.0.2.1 - - [01/Feb/2024:12:04:0SEC +0000] "VERB /a?b=1 HTTP/1.1" 200 5`,
		`192.0.2.1, 10.0.0.9 - - [01/Feb/2024:12:04:0SEC +0000] "VERB /a?b=1" 200 5`,
		`127.0.1.1:80 192.0.2.1 - jo [01/Feb/2024:13:04:0SEC +0100] "VERB /a?b=1 HTTP/2.0" 200 5 "-" "curl/8"`,
		`Feb  1 12:04:0SEC web1 nginx: 192.0.2.1 - - [01/Feb/2024:12:04:0SEC +0000] "VERB /a?b=1 HTTP/1.1" 200 5`,
		`192.0.2.1 ident jo [01/Feb/2024:12:04:0SEC +0000] "VERB /a?b=1" 200 5`,
		`[pod/web] 192.0.2.1 - - [01/Feb/2024:12:04:0SEC +0000] "VERB /a?b=1" 200 5`,
		`https 2024-02-01T12:04:0SEC.000000Z app/shop/01 192.0.2.1:5001 10.0.0.5:80 0.001 0.002 0.000 200 200 90 5 "VERB /a?b=1 HTTP/1.1" "curl/8" - -`,
		`Feb  1 12:04:0SEC lb haproxy[7]: 192.0.2.1:5001 [01/Feb/2024:12:04:0SEC.000] in web/1 0/0/1/2/3 200 5 - - ---- 1/1/1/1/0 0/0 "VERB /a?b=1 HTTP/1.1"`,
		`192.0.2.1,[01/Feb/2024:12:04:0SEC,VERB /a?b=1 HTTP/1.1,200,,`,
		`192.0.2.1,[01/Feb/2024:13:04:0SEC,+0100],VERB /a?b=1 HTTP/1.1,200`,
		"IP,Time,URL,Status\n192.0.2.1,[01/Feb/2024:12:04:0SEC,VERB /a?b=1 HTTP/1.1,200",
		"#Version: 1.0\n#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query\n2024-02-01 12:04:0SEC 192.0.2.1 VERB /a b=1",
		"#Fields: date time c-ip cs-method cs-uri-stem cs(Referer) cs-uri-query\n2024-02-01\t12:04:0SEC\t192.0.2.1\tVERB\t/a\t\"x y\"\tb=1",
	} {
		var text string
		for i, verb := range []string{"GET", "PUT", "OPTIONS", "HEAD"} {
			text += strings.NewReplacer("SEC", fmt.Sprint(5+i), "VERB", verb).Replace(layout) + "\n"
		}
		require.Equal(t, []string{"0 read /a?b=1 x1 192.0.2.1", "1 write /a?b=1 x1 192.0.2.1", "3 read /a?b=1 x1 192.0.2.1"}, told(t, text, Options{}), layout)
	}
}

func TestAW3CLogMayChangeItsFields(t *testing.T) {
	text := "#Fields: date time cs-uri-stem cs-uri-query\n2024-02-01 12:04:05 /a -\n#Fields: cs-uri-stem c-ip date time\n/b - 2024-02-01 12:04:06\n"
	require.Equal(t, []string{"0 read /a x1", "1 read /b x1"}, told(t, text, Options{}))
	_, err := read(text+"#Fields: date time c-ip\n", Options{})
	require.ErrorContains(t, err, "line 5: the log's keys or times")
}

func TestClientsOfAnAccessLog(t *testing.T) {
	for start, client := range map[string]string{
		"2001:db8::1": "2001:db8::1", "::1": "::1", "shop:443 2001:db8::1": "2001:db8::1", "a.example": "a.example", "-": "",
	} {
		records, err := read(start+` - - [01/Feb/2024:12:04:05 +0000] "GET /a HTTP/1.1" 200 5`, Options{})
		require.NoError(t, err)
		require.Equal(t, client, records[0].Client)
	}
}

func TestOperationsAndCounts(t *testing.T) {
	const rows = "1706789045,a,GET,40\n1706789046,b,set,2.0\n1706789046,b,expire,1\n1706789047,a,get,0\n1706789048,a,HGETALL,1\n1706789049,a,Delete,1\n"
	want := []string{"0 read a x40", "1 write b x2", "3 read a x1", "4 write a x1"}
	require.Equal(t, want, told(t, "op_time,key,op,op_count\n"+rows, Options{}))
	require.Equal(t, want, told(t, "time,key,kind,n\n"+rows, Options{OpColumn: "kind", CountColumn: "n"}))
	require.Len(t, keysOf(t, "time,key,op,count\n"+rows, Options{OpColumn: "none", CountColumn: "none"}), 6)
	require.Equal(t, []string{"a"}, keysOf(t, "time,key,account,country,status\n1706789045,a,7,no,HIT", Options{}))
}

func TestMonitor(t *testing.T) {
	require.Equal(t, []string{
		"0 read a b x1 c1", "0 read \xff\n\" x1 c1", "1 read a x1 c2", "1 read undeclared x1 c2", "2 write a x1 c3", "2 read a x1 c3", "3 write a x1 c1", "3 write b x1 c1",
	}, told(t, `1706789045.0 [0 c1] "MGET" "a b" "" "\xff\n\""
1706789045.0 [0 c1] "GET" ""
1706789046.0 [0 c2] "EVAL_RO" "..." "1" "a"
1706789046.0 [0 lua] "GET" "a"
1706789046.0 [0 lua] "GET" "undeclared"
1706789047.0 [0 c3] "EVAL" "..." "1" "a"
1706789047.0 [0 lua] "INCR" "a"
1706789047.0 [0 lua] "GET" "a"
1706789048.0 [0 c1] "MSET" "a" "1" "b" "2"`, Options{}))
}

func TestALogLineIsNeverTakenForAKey(t *testing.T) {
	for _, text := range []string{
		"0,p:a,8,100,1,get,0", "1706789045,a", "1706789045 a", "p:a,1706789045", "p:1,1706789045", "p:a,get", "GET a", "p:a\t5", "p:a,40", "   40 p:a",
		"1 123 456", "web-1,p:a", "web-1;/a", "/a 200", "p:1,8,100,1", `1) "p:a"`, "<28 get p:a", "key=a op=get", "INFO:root:fetched p:a",
		"Feb  1 12:04:05 web1 app[7]: cache miss", `<134>1 2024-02-01T12:04:05Z web1 app - - - hit`, "2024-02-01T12:04:05Z:a",
		`{"time":"2024-02-01T12:04:05Z","request":"GET /a HTTP/1.1"}`, `{'key': 'a'}`, `["a",1]`, "[\n  {\n    \"key\": \"a\"\n  }\n]", `<read key="a"/>`,
		`1706789045.25 "get" "a"`, "1706789045.123 5 192.0.2.1 TCP_HIT/200 9 GET http://a/ - NONE/- text/html", "item,size\np:a,5\np:b,6", "a\x01b", "item,client\np:a,web",
	} {
		text = strings.Repeat(text+"\n", 3)
		_, err := read(text, Options{SkipBad: true})
		require.ErrorContains(t, err, "--format keys", text)
		require.NotEmpty(t, keysOf(t, text, Options{Format: Keys}))
	}
	for _, late := range []string{
		"Feb  1 12:04:05 web1 app: a", "1706789045,a", `{"key":"a"}`, "connection lost", "ERROR cache miss for p:a", "WARNING:root:pool is full",
		"error: timed out", "level=info msg=hit", "GET p:a", "[warn] slow", "main.go:12: slow", "\tat shop.Cart.load(Cart.java:7)", "0,p:a,8,get", "p:a\t5",
	} {
		_, err := read(strings.Repeat("a\n", 50)+late, Options{})
		require.ErrorContains(t, err, "line 51: this looks like a log")
	}
}
