package config

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("ignore: &a ['*.log', '!keep']\nguard: *a\nhistory: {<<: {max_age: 1h}}\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Parse([]byte(text))
		if err != nil {
			if message := err.Error(); !strings.HasPrefix(message, FileName+": line ") || strings.ContainsAny(message, "\n\r\x1b") {
				t.Fatalf("the error is not one plain line that names its place: %q", message)
			}
			return
		}
		if h := config.History; h.MaxSize < 1 || h.MaxAge < 1 || h.MaxFile < 1 {
			t.Fatalf("accepted %+v", h)
		}
		config.Programs.Table()
	})
}
