package search

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestContextLines(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for name, content := range map[string]string{
		"a": "\ufeff1\r\nx\r\n3\r\nx\r\n5\r\n6\r\n7\r\nx", "b": "x\n2\n3\n", "many": strings.Repeat("y\n", 1000),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tools := &Tools{Dir: func() string { return dir }, Readable: func(string) bool { return true }}
	const want = "Matching lines: 4\n\na\nLine 1- 1\nLine 2: x\nLine 3- 3\nLine 4: x\nLine 5- 5\n--\nLine 7- 7\nLine 8: x" +
		"\n\nb\nLine 1: x\nLine 2- 2"
	if got, err := tools.grep(t.Context(), nil, grepArgs{Pattern: "x", Context: 1}); got.Text != want {
		t.Errorf("got %q, %v", got.Text, err)
	}
	got, _ := tools.grep(t.Context(), nil, grepArgs{Pattern: "y", Context: 1000})
	if strings.Count(got.Text, "\nLine") > shownMatches || strings.Contains(got.Text, "- y") ||
		!strings.Contains(got.Text, "more are not shown") {
		t.Errorf("got %q", got.Text)
	}
}
