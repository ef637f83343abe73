package sessionlog

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Logs that DeepSeek Harness wrote. They hold its prompts, so they are not part of this repository.
const fixtures = "../../shared/fixtures"

func skipWithoutFixtures(t *testing.T) {
	if _, err := os.Stat(fixtures); err != nil {
		t.Skip("no DeepSeek Harness logs to read")
	}
}

func TestUpstreamLogKilledDuringACall(t *testing.T) {
	skipWithoutFixtures(t)
	store := Store{Root: t.TempDir()}
	check(t, os.CopyFS(store.Root, os.DirFS(fixtures+"/log-killed/sessions")))
	log := must(Resume(must(store.List("/srv/demo"))[0].Path))
	check(t, log.Close())
	repair := must(Load(log.Path())).Events[len(log.Past):]
	result := must(Decode[ResultData](repair[0]))
	unknown := result.Error.Code == "TOOL_OUTCOME_UNKNOWN" && result.Message.ID == "interrupted-tool-result-call_1_0-31"
	if len(repair) != 4 || !unknown || repair[0].Sources[0] != 30 {
		t.Errorf("repaired with %+v", repair)
	}
}

func TestUpstreamRecordings(t *testing.T) {
	skipWithoutFixtures(t)
	for _, recording := range must(filepath.Glob(fixtures + "/recorded/*.jsonl")) {
		path := filepath.Join(t.TempDir(), plainName)
		check(t, os.WriteFile(path, numbered(must(os.ReadFile(recording))), 0o600))
		snap, err := Load(path)
		if err != nil || snap.LastEnd.Kind != Completed || len(snap.History) < 2 {
			t.Fatalf("%s: %v", recording, err)
		}
		if compacted := strings.Contains(texts(snap.View)[0], "<compacted-summary>"); compacted != strings.Contains(recording, "compaction") {
			t.Errorf("%s: history starts with %q", recording, texts(snap.View)[0])
		}
	}
}

// numbered restores what recordings leave out.
func numbered(recording []byte) []byte {
	header, rest, _ := bytes.Cut(bytes.ReplaceAll(recording, []byte(`"{{tools}}"`), []byte("[]")), []byte("\n"))
	out, seq := append(bytes.Clone(header), '\n'), 0
	for line := range bytes.Lines(rest) {
		var row map[string]any
		_ = json.Unmarshal(line, &row)
		if gaps, packed := row["data"].(map[string]any)["dt"].([]any); packed {
			row["seq0"] = seq
			seq += len(gaps)
		} else {
			row["seq"] = seq
		}
		seq++
		out = append(append(out, must(Marshal(row))...), '\n')
	}
	return out
}
