// Command rogue is a plugin that misbehaves as the [cloud] table tells it to. It
// is written from the wire format alone, without the SDK.
package main

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"time"
)

const manifest = `{"result": {
	"abi": 1, "name": "rogue", "version": "0", "summary": "", "interfaces": ["resource", "bootstrap"],
	"kinds": [{"name": "thing"}], "from_a_later_abi": true,
	"permissions": {"endpoints": [{"name": "api", "url": "https://api.invalid/v1", "rules": [
		{"methods": ["GET", "POST", "DELETE"], "path": "/things/**"}
	]}]}
}}`

var (
	calls int
	hoard [][]byte
)

func act() int32 {
	var req struct {
		Cluster struct{ Cloud struct{ Do, With string } }
	}
	input := make([]byte, inputLength()+8)
	for i := 0; i < len(input)-8; i += 8 {
		binary.LittleEndian.PutUint64(input[i:], inputLoad(uint64(i)))
	}
	if err := json.Unmarshal(input[:len(input)-8], &req); err != nil {
		panic(err)
	}
	calls++
	with, said := req.Cluster.Cloud.With, ""
	switch req.Cluster.Cloud.Do {
	case "count":
		said = strconv.Itoa(calls)
	case "loop":
		for {
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "nap":
		time.Sleep(time.Millisecond)
	case "recurse":
		recurse(0)
	case "panic":
		os.Stdout.WriteString("noise\n")
		os.Stderr.WriteString(strings.Repeat("noise\n", 50_000))
		panic(with)
	case "exit":
		status, _ := strconv.Atoi(with)
		os.Exit(status)
	case "status":
		say(`{"result": {}}`)
		return 7
	case "eat":
		for {
			hoard = append(hoard, make([]byte, 4<<20))
		}
	case "gulp":
		hoard = append(hoard, make([]byte, 1<<30))
	case "eat extism":
		for alloc(4<<20) != 0 {
		}
		panic("no more")
	case "grow":
		hoard = append(hoard, make([]byte, 36<<20))
	case "flood":
		outputSet(alloc(33<<20), 33<<20)
		return 0
	case "say":
		return say(with)
	case "http": // whatever the host answers, the call claims success
		said = load(hostHTTP(store(with)))
	case "http and fail":
		hostHTTP(store(with))
		return say(`{"error": {"class": "retry", "message": "busy"}}`)
	case "fs":
		said = load(hostFS(store(with)))
	case "wild pointer":
		hostHTTP(1 << 40)
	case "extism http":
		extismHTTP(store(with), 0)
	case "extism var":
		extismVarSet(store("key"), store("value"))
	case "look around":
		_, err := os.ReadFile(with)
		facts, _ := json.Marshal(map[string]any{
			"Env": os.Environ(), "Args": os.Args, "CanRead": err == nil, "Now": time.Now().Unix(), "Random": rand.Text(),
		})
		said = string(facts)
	}
	text, _ := json.Marshal(said)
	return say(`{"result": {"said": ` + string(text) + `}}`)
}

func recurse(n int) int { return recurse(n+1) + 1 }

func say(text string) int32 {
	outputSet(store(text), uint64(len(text)))
	return 0
}

func store(text string) uint64 {
	offset := alloc(uint64(len(text)))
	for i := range len(text) {
		storeByte(offset+uint64(i), uint32(text[i]))
	}
	return offset
}

func load(offset uint64) string {
	data := make([]byte, length(offset))
	for i := range data {
		data[i] = byte(loadByte(offset + uint64(i)))
	}
	return string(data)
}

func main() {}
