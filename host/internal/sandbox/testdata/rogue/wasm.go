package main

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u64
func inputLoad(offset uint64) uint64

//go:wasmimport extism:host/env output_set
func outputSet(offset, length uint64)

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env length
func length(offset uint64) uint64

//go:wasmimport extism:host/env load_u8
func loadByte(offset uint64) uint32

//go:wasmimport extism:host/env store_u8
func storeByte(offset uint64, value uint32)

//go:wasmimport extism:host/env http_request
func extismHTTP(request, body uint64) uint64

//go:wasmimport extism:host/env var_set
func extismVarSet(name, value uint64)

//go:wasmimport extism:host/user http
func hostHTTP(offset uint64) uint64

//go:wasmimport extism:host/user fs
func hostFS(offset uint64) uint64

//go:wasmexport describe
func exportDescribe() int32 { return say(manifest) }

//go:wasmexport validate
func exportValidate() int32 { return act() }

//go:wasmexport model
func exportModel() int32 { return act() }

//go:wasmexport observe
func exportObserve() int32 { return act() }

//go:wasmexport create
func exportCreate() int32 { return act() }

//go:wasmexport update
func exportUpdate() int32 { return act() }

//go:wasmexport delete
func exportDelete() int32 { return act() }

//go:wasmexport poll
func exportPoll() int32 { return act() }

//go:wasmexport bootstrap
func exportBootstrap() int32 { return act() }

//go:wasmexport endpoint
func exportEndpoint() int32 { return act() }
