package capability

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode"

	"github.com/slipway/slipway/abi"
)

const maxPath = 512

func (c *Call) fs(ctx context.Context, req abi.FSRequest, content []byte) (abi.FSResponse, []byte, error) {
	reply, data, err := c.useFile(ctx, req, content)
	what := fmt.Sprintf("%.20s %.200q", req.Op, req.Path+req.Handle)
	switch reason, breached := errors.AsType[Breach](err); {
	case breached:
		return reply, nil, breach("refused to %s: %s", what, reason)
	case errors.Is(err, fs.ErrNotExist) && req.Op != abi.FSWrite:
		return abi.FSResponse{Missing: true}, nil, nil
	case err != nil:
		return reply, nil, &abi.Error{Class: abi.ErrorFatal, Message: fmt.Sprintf("cannot %s: %v", what, err)}
	}
	return reply, data, nil
}

func (c *Call) useFile(ctx context.Context, req abi.FSRequest, content []byte) (reply abi.FSResponse, data []byte, err error) {
	writes := req.Op == abi.FSWrite || req.Op == abi.FSRemove
	switch {
	case c.access < useFiles:
		err = Breach("this call may use no files")
	case req.Handle != "":
		data, err = c.readUserFile(req)
	case writes && c.access < useWrites:
		err = Breach(onlyInWrites)
	case !plainPath(req.Path) || writes && req.Path == ".":
		err = Breach("the path is not a plain one inside the plugin's folder")
	case req.Op == abi.FSRead:
		data, err = c.set.folder.read(ctx, req.Path)
	case req.Op == abi.FSList:
		reply.Entries, err = c.set.folder.list(ctx, req.Path)
	case req.Op == abi.FSWrite:
		err = c.set.folder.write(req.Path, content)
	case req.Op == abi.FSRemove:
		err = c.set.folder.remove(req.Path)
	default:
		err = Breach("there is no such operation")
	}
	return reply, data, err
}

// plainPath reports whether a path is local, and means the same on every system.
func plainPath(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	return fs.ValidPath(path) && len(path) <= maxPath && !strings.EqualFold(top, scratchName) &&
		!strings.ContainsAny(path, `\:`) && !strings.ContainsFunc(path, unicode.IsControl)
}

func (c *Call) readUserFile(req abi.FSRequest) ([]byte, error) {
	path, ok := c.set.files[req.Handle]
	switch {
	case !ok:
		return nil, Breach("it is not the handle of a key of type file")
	case req.Op != abi.FSRead || req.Path != "":
		return nil, Breach("a handle can only be read, and takes no path")
	}
	file, err := c.set.world.Open(path)
	if err != nil {
		return nil, err
	}
	return readAndClose(file)
}

func readAndClose(file fs.File) ([]byte, error) {
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxBody+1))
	if len(data) > maxBody {
		return nil, breach("the file is over the limit of %d MiB", maxBody>>20)
	}
	return data, err
}
