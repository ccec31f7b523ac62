package sdk

import "github.com/slipway/slipway/abi"

// Every module has every export. Its manifest says which of them it implements.

//go:wasmexport describe
func exportDescribe() int32 { return answer(abi.ExportDescribe) }

//go:wasmexport validate
func exportValidate() int32 { return answer(abi.ExportValidate) }

//go:wasmexport model
func exportModel() int32 { return answer(abi.ExportModel) }

//go:wasmexport observe
func exportObserve() int32 { return answer(abi.ExportObserve) }

//go:wasmexport create
func exportCreate() int32 { return answer(abi.ExportCreate) }

//go:wasmexport update
func exportUpdate() int32 { return answer(abi.ExportUpdate) }

//go:wasmexport delete
func exportDelete() int32 { return answer(abi.ExportDelete) }

//go:wasmexport poll
func exportPoll() int32 { return answer(abi.ExportPoll) }

//go:wasmexport bootstrap
func exportBootstrap() int32 { return answer(abi.ExportBootstrap) }

//go:wasmexport endpoint
func exportEndpoint() int32 { return answer(abi.ExportEndpoint) }

//go:wasmexport ccm
func exportCCM() int32 { return answer(abi.ExportCCM) }

//go:wasmexport addons
func exportAddons() int32 { return answer(abi.ExportAddons) }

func answer(export string) int32 {
	output := registered.serve(export, load(0, inputLength(), true))
	outputSet(store(output), uint64(len(output)))
	return 0
}
