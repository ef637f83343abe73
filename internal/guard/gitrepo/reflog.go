package gitrepo

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Reflogs tells what was committed at earlier times. It reads each repository's log once.
type Reflogs struct {
	repos *Repos
	moves map[string][]headMove // by git folder, oldest first
}

// NewReflogs reads nothing yet.
func NewReflogs(repos *Repos) *Reflogs { return &Reflogs{repos, map[string][]headMove{}} }

// headMove is HEAD's leaving a commit.
type headMove struct {
	from string
	at   int64 // in Unix seconds
}

// Around looks file up in the commits that may have been HEAD at a moment. There are several, because the reflog counts
// in whole seconds, and may have the time at which git started.
func (l *Reflogs) Around(moment time.Time, file string) (entries []Entry) {
	const before, after, most = 2, 4, 64
	repo := l.repos.At("", file).repo
	if repo == nil {
		return nil
	}
	moves, known := l.moves[repo.gitDir]
	if !known {
		moves = readReflog(repo.gitDir)
		l.moves[repo.gitDir] = moves
	}
	from := func(second int64) int {
		at, _ := slices.BinarySearchFunc(moves, second, func(m headMove, at int64) int { return int(m.at - at) })
		return at
	}
	// A script can move HEAD many times within that one second.
	first := max(from(moment.Unix())-before, 0)
	for _, move := range moves[first:min(from(moment.Unix()+1)+after, first+most, len(moves))] {
		entries = append(entries, l.repos.At(move.from, file))
	}
	return entries
}

// readReflog reads lines such as "OLD NEW A U Thor <a@example.com> 1700000000 +0100\tcheckout: moving from a to b".
func readReflog(gitDir string) (moves []headMove) {
	log, _ := os.ReadFile(gitDir + "/logs/HEAD") // a repository need not keep one
	for line := range strings.Lines(string(log)) {
		head, _, _ := strings.Cut(line, "\t")
		fields := strings.Fields(head)
		if len(fields) < 4 {
			continue
		}
		if at, err := strconv.ParseInt(fields[len(fields)-2], 10, 64); err == nil {
			moves = append(moves, headMove{fields[0], at})
		}
	}
	return moves
}
