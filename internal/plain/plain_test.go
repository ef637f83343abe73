package plain

import "testing"

func TestTextCannotControlTheTerminal(t *testing.T) {
	if got := Text("é\tb\r\n\x1b[2J\r\u009b\u202e"); got != "é\tb\n"+`\u001b[2J\u000d\u009b\u202e` {
		t.Errorf("got %q", got)
	}
}

func TestLineCountsCharacters(t *testing.T) {
	for limit, want := range map[int]string{5: "éé éé", 4: "éé …"} {
		if got := Line(" éé\n\téé ", limit); got != want {
			t.Errorf("within %d: got %q", limit, got)
		}
	}
}

func TestRestoredTextHasOneBOM(t *testing.T) {
	text, had := CutBOM(BOM + "a")
	if text != "a" || RestoreBOM(text, had) != BOM+"a" || RestoreBOM(BOM+"a", had) != BOM+"a" || RestoreBOM(text, false) != "a" {
		t.Errorf("got %q, %v", text, had)
	}
}
