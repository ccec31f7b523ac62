package plugintest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing/fstest"

	"github.com/slipway/slipway/abi"
)

func (c *call) fs(req abi.FSRequest, content []byte) (reply abi.FSResponse, data []byte, err error) {
	name := cmp.Or(req.Handle, req.Path)
	writes := req.Op == abi.FSWrite || req.Op == abi.FSRemove
	switch {
	case !c.mayUseFiles():
		err = errors.New("this call may use no files")
	case writes && !c.mayWrite():
		err = errors.New(onlyInWrites)
	case req.Handle == "" && (!fs.ValidPath(name) || strings.ContainsAny(name, `\:`) || writes && name == "."):
		err = errors.New("the path is not a plain one inside the plugin's folder")
	case req.Op == abi.FSRead:
		data, found := c.Files[name]
		return abi.FSResponse{Missing: !found}, data, nil
	case req.Op == abi.FSList:
		return c.list(name), nil, nil
	case req.Op == abi.FSWrite:
		c.Files[name] = content
	default:
		delete(c.Files, name)
	}
	if err != nil {
		err = fmt.Errorf("refused to %s %q: %w", req.Op, name, err)
	}
	return reply, nil, err
}

func (h *Host) list(dir string) (reply abi.FSResponse) {
	folder := fstest.MapFS{}
	for name := range h.Files {
		folder[name] = &fstest.MapFile{}
	}
	entries, err := folder.ReadDir(dir)
	reply.Missing = err != nil
	for _, entry := range entries {
		reply.Entries = append(reply.Entries, abi.FSEntry{Name: entry.Name(), Dir: entry.IsDir()})
	}
	return reply
}
