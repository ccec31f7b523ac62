package sandbox

import (
	"context"

	extism "github.com/extism/go-sdk"

	"github.com/slipway/slipway/abi"
)

func hostFunctions() []extism.HostFunction {
	pointer := []extism.ValueType{extism.ValueTypePTR}
	var functions []extism.HostFunction
	for _, name := range []string{abi.ImportHTTP, abi.ImportFS, abi.ImportLog} {
		functions = append(functions, extism.NewHostFunctionWithStack(name, func(ctx context.Context, guest *extism.CurrentPlugin, stack []uint64) {
			r := ctx.Value(runKey{}).(*run)
			r.yield()
			if stack[0], r.halt = r.serve(ctx, guest, name, stack[0]); r.halt != nil {
				// wazero unwinds the guest, which has no way to catch this.
				panic(r.halt)
			}
		}, pointer, pointer))
	}
	return functions
}

func (r *run) serve(ctx context.Context, guest *extism.CurrentPlugin, function string, offset uint64) (uint64, error) {
	block, err := guest.ReadBytes(offset)
	if err != nil {
		return 0, fault("it passed the host's %s function a bad block: %v", function, err)
	}
	answer, err := r.caps.Invoke(ctx, function, block)
	if err != nil {
		return 0, err
	}
	// Not WriteBytes, which takes a failed allocation for the offset 0.
	offset, err = guest.Alloc(uint64(len(answer)))
	if err != nil || offset == 0 || !guest.Memory().Write(uint32(offset), answer) {
		return 0, errNoRoom
	}
	return offset, nil
}
