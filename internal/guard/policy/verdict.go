package policy

import (
	"slices"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
)

// Reason says which rule refused a write. It is empty if none did. The journal stores it.
type Reason string

// The reasons of the version rule.
const (
	Changed     Reason = "changed"     // the file changed after the writer read it
	Deleted     Reason = "deleted"     // it was deleted after the writer read it
	Exists      Reason = "exists"      // the writer expected no file
	Unmergeable Reason = "unmergeable" // it changed, and the merge was not clean
)

// The reasons of the unread rule, and of the content rule.
const (
	Unread     Reason = "unread"      // the writer has not read all of it, which strict mode or its intent requires
	OthersWork Reason = "others-work" // an agent never read another actor's uncommitted change
	Replaces   Reason = "replaces"    // it opened the file only for this save, which replaces such a change
	Undoes     Reason = "undoes"      // the new content takes back a change that the writer has not seen
)

// Verdict is the policy's answer. The zero Verdict lets the write through as it is.
type Verdict struct {
	Reason Reason
	// Against are the authors of what the writer has not seen.
	Against history.Parties
	// A refusal is explained by the diff from Seen to the current file. Seen is what the file held until the time
	// Since. SeenState names that state, for when its text was not kept.
	Seen      authorship.Text
	SeenState history.State
	Since     Time
	// Base is the text that the write was probably made from. It may be later than Seen.
	Base authorship.Text
	// Merges is set if the write is let through only to be merged, with Base as the common ancestor. JudgeWhole puts
	// the result in Merged.
	Merges bool
	Merged string
	// AwaitsSource is set if the verdict must be given again once Attempt.Source is known.
	AwaitsSource bool
}

// maxLookBack is how many of a file's latest changes a verdict looks at one by one.
const maxLookBack = 256

// refuse returns a refusal that says who has changed the file since the copy which the writer opened, or expects. For
// the empty reason it returns the zero Verdict.
func (d *Decision) refuse(f File, reason Reason) Verdict {
	var from Copy
	switch {
	case reason == "":
		return Verdict{}
	case reason == Unread:
		return Verdict{Reason: reason, Base: f.Text(), Seen: f.Text(), Since: d.Time}
	case d.Intent != nil:
		from = CopyOf(d.Intent.Expect, d.Intent.Expect.Version.CtimeNs)
	case d.opened != nil && !d.opened.gone:
		from = d.opened.Copy
	}
	v := Describe(f, from)
	v.Reason = reason
	return v
}

// Describe returns a verdict, with no reason yet, that says who has changed a file since a copy of it was made.
func Describe(f File, from Copy) Verdict {
	text := f.Find(from)
	v := Verdict{Base: text, Seen: text, SeenState: from.State(), Since: from.At}
	count := 0
	for c := range since(f, from, true) {
		v.blame(c.Author)
		v.Since = min(v.Since, c.Time.UnixNano())
		count++
		if count == maxLookBack {
			break
		}
	}
	if count > 0 {
		return v
	}
	// No change is dated after the copy. The latest one is to blame if it left what the file has now.
	if last := newest(f); last.After.SameBytes(f.Now().State()) {
		v.blame(last.Author)
	} else {
		v.blame(history.Author{Actor: identity.Outside})
	}
	return v
}

func (v *Verdict) blame(author history.Author) {
	if party := author.Party(); party != (history.Party{}) && !slices.Contains(v.Against, party) {
		v.Against = append(v.Against, party)
	}
}
