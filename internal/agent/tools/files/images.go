package files

import (
	"bytes"
	"context"
	"fmt"
	"image"
	_ "image/gif" // the formats that providers take
	_ "image/jpeg"
	_ "image/png"
	"path/filepath"

	_ "golang.org/x/image/webp"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

const maxImageBytes = 20 << 20

type imageArgs struct {
	Path string `json:"file_path"`
}

func (a imageArgs) Subject() tool.Subject { return tool.Subject{Like: "read", Path: a.Path} }

// ImageTool returns read_image, which keeps each image in store.
func ImageTool(w *Workspace, store sessionlog.Attachments) *tool.Tool {
	return tool.New(tool.Tool{
		Name: "read_image", Parallel: true, ReadOnly: true,
		Description: "Look at a PNG, JPEG, WebP or GIF file of up to 20 MiB.",
	}, func(ctx context.Context, _ *tool.Call, args imageArgs) (tool.Result, error) {
		return w.readImage(ctx, args.Path, store)
	})
}

func (w *Workspace) readImage(ctx context.Context, path string, store sessionlog.Attachments) (tool.Result, error) {
	content, _, err := w.Service.ReadBytes(ctx, path, maxImageBytes)
	if err != nil {
		return tool.Result{}, w.failure(err)
	}
	size, format, err := image.DecodeConfig(bytes.NewReader(content))
	if err != nil {
		return tool.Result{}, sessionlog.Fail("NOT_AN_IMAGE", "%s is not a PNG, JPEG, WebP or GIF image", path)
	}
	block, err := store.Put(content, sessionlog.Attachment{
		MediaType: "image/" + format, Width: size.Width, Height: size.Height, Name: filepath.Base(path),
	})
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Result{
		Text:   fmt.Sprintf("%s is %d by %d pixels, and follows.", path, size.Width, size.Height),
		Images: []sessionlog.Block{block},
	}, nil
}
