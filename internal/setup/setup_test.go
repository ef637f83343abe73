package setup

import "testing"

func FuzzSettings(f *testing.F) {
	f.Add("{\r\n\t// mine\r\n\t\"hooks\": {\"Stop\": [{},],},\r\n}")
	f.Add("notes\n" + beginMarker + "\nold" + endMarker + "\nmore")
	f.Add("0\r")
	f.Fuzz(func(t *testing.T, content string) {
		for _, set := range []func(string) (string, error){
			func(old string) (string, error) { return setHooks(old, []string{"Stop"}, "dshfs hook", false) },
			func(old string) (string, error) { return setInstruction(old, false) },
		} {
			if once, err := set(content); err == nil {
				if twice, err := set(once); twice != once || err != nil {
					t.Errorf("a second run turns %q into %q, %v", once, twice, err)
				}
			}
		}
	})
}

func TestUTF16IsLeftAlone(t *testing.T) {
	if after, err := setInstruction("\xff\xfeh\x00i\x00", false); err == nil {
		t.Errorf("it became %q", after)
	}
}
