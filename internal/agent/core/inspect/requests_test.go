package inspect

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/dshfs/dshfs/sessionlog"
)

// Logs that DeepSeek Harness wrote, with the messages that it really sent.
const fixtures = "../../../../../shared/fixtures/"

func TestUpstreamRequestsAreRebuilt(t *testing.T) {
	for _, name := range []string{"log-stale-edit", "log-killed"} {
		sent, err := os.ReadFile(fixtures + name + "/last-messages.json")
		if err != nil {
			t.Skip("no DeepSeek Harness logs to read")
		}
		infos, err := sessionlog.Store{Root: fixtures + name + "/sessions"}.List("")
		if err != nil {
			t.Fatal(err)
		}
		snap, err := sessionlog.Load(infos[0].Path)
		if err != nil {
			t.Fatal(err)
		}
		var want []any
		var got struct{ Messages []any }
		if err := json.Unmarshal(sent, &want); err != nil {
			t.Fatal(err)
		}
		err = Requests(snap, func(r Request) error { return json.Unmarshal(bytes.Join(r.Body.Parts, nil), &got) })
		if err != nil || !reflect.DeepEqual(got.Messages[1:], want) {
			t.Errorf("%s: %v\ngot  %v\nwant %v", name, err, got.Messages[1:], want)
		}
	}
}
