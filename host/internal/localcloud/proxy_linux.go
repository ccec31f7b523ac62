package localcloud

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/localapi"
)

// Published ports lie below Kubernetes' node ports and Linux's ephemeral ones.
const firstPort, portCount = 20000, 10000

// bridgeTimeout is ample for a handshake on the bridge, which only the kernel
// takes part in.
const bridgeTimeout = 500 * time.Millisecond

// pickPort chooses a free loopback address, starting from a hash of the name so
// that a resource that is made again tends to get the same one.
func pickPort(e entry, inventory localapi.Inventory) (string, error) {
	taken := map[string]bool{}
	for _, resources := range inventory {
		for _, resource := range resources {
			taken[resource.Published] = true
		}
	}
	hash := crc32.ChecksumIEEE([]byte(e.String())) % portCount
	for i := range uint32(portCount) {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+(hash+i)%portCount)
		if taken[address] {
			continue
		}
		listener, err := net.Listen("tcp4", address)
		if err == nil {
			return address, listener.Close()
		} else if !errors.Is(err, unix.EADDRINUSE) {
			return "", err
		}
	}
	return "", fmt.Errorf("ports %d to %d of 127.0.0.1 are all in use; free one", firstPort, firstPort+portCount-1)
}

// publish opens the listener that a helper will serve.
func publish(ctx context.Context, e entry, address string) (*os.File, error) {
	// A child that is between fork and exec can hold a closed listener briefly.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for {
		listener, err := net.Listen("tcp4", address)
		if err == nil {
			defer release(listener)
			return listener.(*net.TCPListener).File()
		}
		if !pause(ctx, 20*time.Millisecond) {
			return nil, fmt.Errorf("%s cannot have its port: %w; stop the program that listens there and apply again", e, err)
		}
	}
}

// published returns the listener that the helper was started with.
func (h *helper) published() (net.Listener, error) {
	defer release(h.outside)
	return net.FileListener(h.outside)
}

// proxy joins each of listener's connections to the one that dial makes for it,
// or resets it if there is none. It never returns.
func proxy(listener net.Listener, dial func(client *net.TCPConn) (net.Conn, error)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			// Out of files or memory, which may pass.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			client := conn.(*net.TCPConn)
			defer release(client)
			server, err := dial(client)
			if err != nil {
				_ = client.SetLinger(0)
				return
			}
			defer release(server)
			done := make(chan struct{})
			go func() {
				pour(client, server.(*net.TCPConn))
				close(done)
			}()
			pour(server.(*net.TCPConn), client)
			<-done
		}()
	}
}

// pour copies one direction, which between TCP connections Go does with
// splice(2). An orderly end leaves the other direction open.
func pour(to, from *net.TCPConn) {
	if _, err := io.Copy(to, from); err != nil {
		release(to)
		release(from)
		return
	}
	_ = to.CloseWrite()
}
