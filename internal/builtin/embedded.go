//go:build embedded

package builtin

import (
	"embed"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

//go:embed blobs/*.zst
var blobs embed.FS

// unpacked lets all the nodes that prepare at once share one copy of the agent.
var unpacked sync.Map // file name → func() ([]byte, error)

func load(target gobuild.Target) ([]byte, error) {
	once, _ := unpacked.LoadOrStore(target.File, sync.OnceValues(func() ([]byte, error) { return unpack(target) }))
	content, err := once.(func() ([]byte, error))()
	if err != nil {
		return nil, fmt.Errorf("unpacking the embedded %s: %w; run `make build` again", target.File, err)
	}
	return content, nil
}

func stored(target gobuild.Target) ([]byte, error) {
	return blobs.ReadFile("blobs/" + target.File + ".zst")
}

func unpack(target gobuild.Target) ([]byte, error) {
	packed, err := stored(target)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(packed, nil)
}
