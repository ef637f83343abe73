package chat

import "testing"

func TestOnlyASchemaThatIsTrueIsSpelledOut(t *testing.T) {
	const schema = `{"properties":{"z": true,"items":{"default":true,"description":"true"},"a":{"anyOf":[true, {"items":true}]}},` +
		`"additionalProperties":true,"enum":[true]}`
	const want = `{"properties":{"z": {},"items":{"default":true,"description":"true"},"a":{"anyOf":[{}, {"items":{}}]}},` +
		`"additionalProperties":true,"enum":[true]}`
	if got := spellOutTrue([]byte(schema)); string(got) != want {
		t.Error(string(got))
	}
}
