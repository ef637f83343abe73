package sessionlog

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ImageBlock is the type of a Block whose Attachment is set.
const ImageBlock = "image"

// Attachment describes an image. The log holds its hash, and not its bytes.
type Attachment struct {
	ID        string `json:"attachmentId"`
	MediaType string `json:"mediaType"`
	Bytes     int    `json:"bytes"`
	Width     int    `json:"width"`
	Height    int    `json:"height"`
	Name      string `json:"name,omitempty"`
}

// Attachments is the folder of images by hash, which all the sessions of a store share, so that forks have them too.
type Attachments string

// AttachmentsOf returns those of the store that holds a log.
func AttachmentsOf(logPath string) Attachments {
	return Attachments(filepath.Join(logPath, "../../../../attachments"))
}

func attachmentID(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func (a Attachments) path(id string) string {
	return filepath.Join(string(a), escape(strings.Replace(id, ":", "-", 1)))
}

// Put keeps an image, and returns the block that stands for it.
func (a Attachments) Put(content []byte, about Attachment) (Block, error) {
	about.ID = attachmentID(content)
	about.Bytes = len(content)
	d := realDisk{}
	if err := d.mkdirAll(string(a)); err != nil {
		return Block{}, err
	}
	if err := writeWhole(d, a.path("new-"+NewID()), a.path(about.ID), content, true); err != nil {
		return Block{}, err
	}
	described, err := Marshal(about)
	return Block{Type: ImageBlock, Attachment: described}, errors.Join(err, d.syncDir(string(a)))
}

// Get returns a block's image, if it is still there and unchanged.
func (a Attachments) Get(block Block) (content []byte, about Attachment, ok bool) {
	if err := json.Unmarshal(block.Attachment, &about); err != nil {
		return nil, about, false
	}
	content, err := os.ReadFile(a.path(about.ID))
	return content, about, err == nil && attachmentID(content) == about.ID
}
