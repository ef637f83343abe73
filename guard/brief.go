package guard

import (
	"fmt"
	"strings"
)

// maxBriefDiff keeps a brief well within what agents accept from a hook.
const maxBriefDiff = 3000

// Brief explains a refusal to a model, naming the file as given.
func (r *Refusal) Brief(file string) string {
	if _, aboutGit := gitReasons[r.Reason]; aboutGit {
		return fmt.Sprintf("dshfs: %s.\n%s", r.Summary, r.Advice(file))
	}
	diff := r.Diff
	if r.Crowded {
		diff = "[`dshfs why` on this file has the diff]\n"
	} else if len(diff) > maxBriefDiff {
		diff = strings.ToValidUTF8(diff[:maxBriefDiff], "") + "\n[the diff is cut here; `dshfs why` has all of it]\n"
	}
	return fmt.Sprintf("dshfs refused your write to %s (%s), so it did not happen: %s.\n%s%s", file, r.Code, r.Summary, diff, r.Advice(file))
}
