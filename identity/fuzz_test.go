package identity

import (
	"strings"
	"testing"
)

func FuzzParseVersion(f *testing.F) {
	f.Add("2049:131:12:1700000000000000000:-1\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		version, err := ParseVersion(text)
		if again, _ := ParseVersion(version.String()); again != version || version.Size < 0 || err != nil && version.Exists() {
			t.Fatalf("got %v, %v, and then %v", version, err, again)
		}
	})
}

func FuzzParseLabel(f *testing.F) {
	f.Add("api-2,session,force")
	f.Fuzz(func(t *testing.T, text string) {
		label := ParseLabel(text)
		_, value, _ := strings.Cut(label.Environ(), "=")
		// The state files separate their fields by these.
		if ParseLabel(value) != label || strings.ContainsAny(string(label.Actor), " \t\n\"") {
			t.Fatalf("got %+v", label)
		}
	})
}
