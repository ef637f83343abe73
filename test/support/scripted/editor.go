package scripted

import (
	"fmt"
	"strings"
)

// Editors is a team's work on one shared file. Each agent adds its lines one at a time to a section of
// its own, and makes an edit again if it is refused, as a model that follows the refusal's advice would.
type Editors struct{ Agents, Edits int }

// SharedFile is the file that Editors edit.
const SharedFile = "shared.txt"

// Tasks returns a task for each agent.
func (e Editors) Tasks() (tasks []string) {
	for agent := range e.Agents {
		tasks = append(tasks, fmt.Sprintf("@a%d fill section %d", agent, agent))
	}
	return tasks
}

// File returns the shared file once each agent has made so many edits.
func (e Editors) File(edits int) string {
	var file strings.Builder
	for agent := range e.Agents {
		for edit := range edits {
			fmt.Fprintf(&file, "line %d of %d.\n", edit, agent)
		}
		fmt.Fprintf(&file, "end of section %d.\n", agent)
	}
	return file.String()
}

// ExtraTrips is how many more requests were made, for each edit, than if none had been refused.
// With no refusal an agent makes one for each edit, one for its first read, and one for its last answer.
func (e Editors) ExtraTrips(requests int) float64 {
	return float64(requests-e.Agents*(e.Edits+2)) / float64(e.Agents*e.Edits)
}

// Reply is a Script.
func (e Editors) Reply(r *Request) Reply {
	var agent, results, landed int
	if _, err := fmt.Sscanf(*r.Messages[1].Content, "fill section %d", &agent); err != nil {
		return Error(400, err.Error())
	}
	for _, m := range r.Messages {
		if m.Role == "tool" {
			results++
			if strings.HasPrefix(*m.Content, SharedFile+" is updated") {
				landed++
			}
		}
	}
	switch end := fmt.Sprintf("end of section %d.", agent); {
	case results == 0:
		return Use("read", Args{"file_path": SharedFile})
	case landed < e.Edits:
		line := fmt.Sprintf("line %d of %d.\n", landed, agent)
		return Use("edit", Args{"file_path": SharedFile, "old_string": end, "new_string": line + end})
	}
	return Say("done")
}
