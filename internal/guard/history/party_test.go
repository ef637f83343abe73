package history

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestPartiesOfBothFormatsAreRead(t *testing.T) {
	want := Parties{{"A", "vim"}, {"user", ""}, {"B/1", "my (old) script"}}
	current, _ := json.Marshal(want)
	for _, stored := range []string{string(current), `["A (vim)", "user", "B/1 (my (old) script)"]`} {
		var got Parties
		if err := json.Unmarshal([]byte(stored), &got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %#v, %v", stored, got, err)
		}
	}
}
