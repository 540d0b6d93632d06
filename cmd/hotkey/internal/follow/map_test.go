package follow

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hotkey/hotkey/client"
)

func parsed(t *testing.T, text string) *Map {
	t.Helper()
	m, err := ParseMap(text)
	require.NoError(t, err)
	return m
}

// row has a nil for NULL, and does not know the columns that it lacks.
func row(values map[string]any) Row {
	return func(column string) ([]byte, Kind) {
		switch value, known := values[column]; {
		case !known:
			return nil, Unknown
		case value == nil:
			return nil, Null
		default:
			return fmt.Append(nil, value), Text
		}
	}
}

func TestTablesAreNamedAsInSQL(t *testing.T) {
	for text, want := range map[string]Table{
		`products=k`:              {Name: "products"},
		`Shop.Products = k`:       {"shop", "products"},
		`"Shop"."Order Lines"=k`:  {"Shop", "Order Lines"},
		`"a=b.c"."say ""hi"""=k=`: {"a=b.c", `say "hi"`},
		`Ärger_1$=k`:              {Name: "Ärger_1$"},
	} {
		require.Equal(t, want, parsed(t, text).Table, text)
	}
}

func TestWhatAMapMakesOfARow(t *testing.T) {
	values := row(map[string]any{"id": 42, "shopId": "eu", "none": nil, "blank": "", "long": strings.Repeat("x", client.MaxKeyLen)})
	for template, want := range map[string]Batch{
		`product:{id}`:          {Keys: []string{"product:42"}},
		`p:{"shopId"}:{ID}:né`:  {Keys: []string{"p:eu:42:né"}},
		`list:{id}:*`:           {Prefixes: []string{"list:42:"}},
		`lists:*`:               {Prefixes: []string{"lists:"}},
		`home`:                  {Keys: []string{"home"}},
		`\{u:{id}\}\*\\\n`:      {Keys: []string{`{u:42}*\\n`}},
		`$p,{id}\,n=\${id}`:     {Keys: []string{"$p,42,n=$42"}},
		`p:{none}`:              {},
		`p:{none|null}:{id|no}`: {Keys: []string{"p:null:42"}},
		`p:{none|}:`:            {Keys: []string{"p::"}},
		`{blank}`:               {},
		`p:{long}`:              {},
		`p:{id}:{unsent}`:       {WithRows: []string{"p:"}},
		`list:{unsent}:*`:       {Prefixes: []string{"list:"}},
	} {
		var changes Changes
		changes.Add(parsed(t, "t="+template), values)
		require.Equal(t, want, changes.Batch(), template)
	}
}

func TestBadMapsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"product:{id}":  "table's name",
		"=k":            "table's name",
		"a.b.c=k":       "table's name",
		`"open=k`:       "table's name",
		"t=":            "no key",
		"t=p:{id":       "braces",
		"t=p:id}":       "braces",
		"t=p:{}":        "braces",
		"t=p:{a b}":     "braces",
		"t=p:${id}":     "takes no $",
		"t=p:{id}, u=q": "comma",
		"t=list:*:{id}": "must come last",

		"t=" + strings.Repeat("k", client.MaxKeyLen+1): "at most",
	} {
		_, err := ParseMap(text)
		require.ErrorContains(t, err, want, text)
	}
}
