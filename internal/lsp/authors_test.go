package lsp

import (
	"slices"
	"testing"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

func TestHunksFollowTheirLines(t *testing.T) {
	line := func(actor identity.Actor, number int, removed string) report.BlameLine {
		return report.BlameLine{Number: number, Removed: removed != "", Text: removed, Author: history.Author{Actor: actor}}
	}
	// The commit has the lines 1 to 6.
	a := authors{text: "1\nA\nB\n3\nmine\n4\n6\n", hunks: hunksOf([]report.BlameLine{
		line("A", 0, ""), line("A", 2, "2\r\n"), line("A", 2, ""), line("B", 3, ""), line("user", 5, ""), line("B", 5, "5\n"),
	}, nil)}
	want := []hunk{{1, 2, "A", "", "2\n"}, {2, 3, "B", "", ""}, {6, 6, "B", "", "5\n"}}
	if got := a.in(a.text); !slices.Equal(got, want) {
		t.Fatal(got)
	}
	want = []hunk{{2, 3, "A", "", "2\n"}, {7, 7, "B", "", "5\n"}}
	if got := a.in("typed\n1\nA\nB, edited\n3\nmine\n4\n6\n"); !slices.Equal(got, want) {
		t.Fatal(got)
	}
}

func TestOthersTextMakesNoLink(t *testing.T) {
	if got := sanitize("[run](command:x)\x1b[2J"); got != "[run] (command:x)\ufffd[2J" {
		t.Fatal(got)
	}
}
