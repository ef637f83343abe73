package gitrepo

import (
	"encoding/hex"
	"strings"
	"testing"
)

func FuzzFindInTree(f *testing.F) {
	f.Add("with space\n", "100644 a\x00"+strings.Repeat("\x00", 20), []byte("0123456789 \x00abcdefgh"))
	f.Fuzz(func(t *testing.T, name, rest string, id []byte) {
		if found, _ := findInTree([]byte(rest), name, len(id)); found != "" && len(found) != 2*len(id) {
			t.Fatalf("found %q", found)
		}
		tree := "100644 other/\x00" + string(id) + "40000 " + name + "\x00" + string(id) + rest
		found, mode := findInTree([]byte(tree), name, len(id))
		if !strings.ContainsAny(name, "\x00/") && (found != hex.EncodeToString(id) || mode != "40000") {
			t.Fatalf("found %q, %s", found, mode)
		}
	})
}
