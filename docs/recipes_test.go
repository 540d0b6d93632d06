package docs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tests of examples/recipes run that code, and the page's shell command.
func TestRecipesQuoteTheCodeThatIsTested(t *testing.T) {
	for language, pattern := range map[string]string{"go": "*.go", "python": "*.py", "sql": "*.sql"} {
		files, _ := filepath.Glob(filepath.Join("../examples/recipes", pattern))
		var sources strings.Builder
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			sources.Write(text)
		}
		for _, block := range blocks(t, "recipes.md", language) {
			require.True(t, strings.Contains(sources.String(), block), "no file of examples/recipes has this as it stands:\n%s", block)
		}
	}
}
