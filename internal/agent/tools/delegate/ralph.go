package delegate

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

const maxRounds = 64

const roundPrompt = "%s\n\n" +
	"This is round %d of at most %d on that objective. " +
	"Each round has a new agent, which has only the files and the last round's notes. " +
	"Make real progress, and check it.\n" +
	"End with notes for the next round, and then a last line that is exactly one of: " +
	"STATUS: continue, STATUS: complete, STATUS: blocked\n\n" +
	"The last round's notes:\n%s"

var lastStatus = regexp.MustCompile("(?i)(?:^|\n)[*` ]*STATUS:[*` ]*(complete|blocked)[*`. ]*$")

type ralphArgs struct {
	Objective string `json:"objective"`
	Rounds    int    `json:"maxRounds,omitempty" jsonschema:"At most 64"`
}

// Ralph returns the tool ralph, which gives one objective to a series of new agents.
func (f *Family) Ralph() *tool.Tool {
	return tool.New(tool.Tool{
		Name: "ralph",
		Description: "Work at an objective in rounds, each by a new agent, until one finds it complete or blocked. " +
			"It is costly: use it only if the user asks for it.",
	}, func(ctx context.Context, _ *tool.Call, args ralphArgs) (tool.Result, error) {
		rounds := cmp.Or(args.Rounds, maxRounds)
		notes := "(none)"
		if rounds < 1 || rounds > maxRounds || strings.TrimSpace(args.Objective) == "" {
			return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "give an objective, and 1 to %d rounds", maxRounds)
		}
		for round := 1; round <= rounds; round++ {
			prompt := fmt.Sprintf(roundPrompt, args.Objective, round, rounds, notes)
			answer, err := f.runAndWait(ctx, task{label: fmt.Sprint("round ", round), prompt: prompt})
			if err != nil {
				return tool.Result{Text: fmt.Sprintf("That was round %d. The notes before it:\n%s", round, notes)}, err
			}
			if status := lastStatus.FindStringSubmatch(answer); status != nil {
				text := fmt.Sprintf("Round %d says that it is %s:\n%s", round, strings.ToLower(status[1]), answer)
				return tool.Result{Text: text}, nil
			}
			notes = answer
		}
		return tool.Result{Text: fmt.Sprintf("Unfinished after %d rounds. The last notes:\n%s", rounds, notes)}, nil
	})
}
