package provider

import (
	"testing"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

func TestCharge(t *testing.T) {
	monday := time.Date(2027, 1, 4, 2, 0, 0, 0, time.UTC)
	usage := sessionlog.Usage{Input: 1000, CacheRead: 10_000, CacheWrite: 100, Output: 10}
	for _, c := range []struct {
		name string
		at   time.Time
		want int64 // in billionths of a dollar
	}{
		{"deepseek-flash", monday, 402_000},
		{"deepseek-v4-flash", monday.Add(2 * time.Hour), 201_000},
		{"deepseek-flash", monday.AddDate(0, 0, -1), 201_000},
		{"anthropic/claude-haiku-4-5", monday, 2_175_000},
		{"openai/gpt-5.5", monday, 10_800_000},         // the catalogue has this read price under "in",
		{"openai/o3", monday, 7_280_000},               // this one under "out",
		{"gemini/gemini-3.7-flash", monday, 1_612_500}, // and here the output's price is beside it
		{"openai/gpt-9", monday, 0},
		{"ollama/gpt-5.5", monday, 0},
	} {
		p, id, _ := Split(c.name)
		if got := p.Charge(id, usage, c.at); got.Cost != c.want || (got.Priced == usage.Total()) != (c.want > 0) {
			t.Errorf("%s: %+v, want a cost of %d", c.name, got, c.want)
		}
	}
}

func TestEachProvidersDefaultModelIsKnownAndKeepsItsName(t *testing.T) {
	for _, p := range All {
		id := p.DefaultModel()
		if m, known := p.Model(id); !p.Local && (!known || m.Window == 0) {
			t.Errorf("%s: %+v", p.Name, m)
		}
		for _, id := range []string{"plain", "openai/with-a-slash"} {
			if again, sameID, _ := Split(Join(p.LogName(), id)); again != p || sameID != id {
				t.Errorf("%s and %s came back as %s and %s", p.Name, id, again.Name, sameID)
			}
		}
	}
}
