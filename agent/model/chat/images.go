package chat

import (
	"encoding/base64"

	"github.com/dshfs/dshfs/sessionlog"
)

type wirePart struct {
	Type  string            `json:"type"`
	Text  string            `json:"text,omitempty"`
	Image map[string]string `json:"image_url,omitempty"`
}

// collectImages keeps a message's images until a user message may come, since no other kind can hold them.
func (e *Encoder) collectImages(blocks []sessionlog.Block) {
	for _, block := range blocks {
		if e.collectImages(block.Content); block.Type != sessionlog.ImageBlock || !e.preamble.Config.Vision {
			continue
		}
		content, about, ok := e.Attachments.Get(block)
		if !ok {
			e.images = append(e.images, wirePart{Type: "text", Text: "The image " + about.Name + " is no longer kept."})
			continue
		}
		address := "data:" + about.MediaType + ";base64," + base64.StdEncoding.EncodeToString(content)
		e.images = append(e.images, wirePart{Type: "text", Text: "The image " + about.Name + ":"}, wirePart{Type: "image_url", Image: map[string]string{"url": address}})
	}
}

func (e *Encoder) writeImages() error {
	if e.images == nil || len(e.awaited) > 0 {
		return nil
	}
	parts := e.images
	e.images = nil
	return e.writeMessage(wireMessage{Role: "user", Content: parts})
}
