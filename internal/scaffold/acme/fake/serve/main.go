// Command serve runs the fake cloud until it is interrupted. It prints the API's base URL.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/slipway/slipway/internal/scaffold/acme/fake"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8780", "the `address` to listen on; port 0 takes a free one")
	token := flag.String("token", "fake-token-for-tests", "the `token` that requests must bear")
	pageSize := flag.Int("page-size", 2, "the most items on a page")
	flag.Parse()
	log.SetFlags(0)
	if *pageSize < 1 || flag.NArg() > 0 {
		log.Fatal("-page-size must be at least 1, and there are no arguments; see -help")
	}

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatalf("%v; choose another address with -listen", err)
	}
	cloud := fake.New(*token)
	cloud.PageSize = *pageSize
	fmt.Printf("http://%s/v1\n", listener.Addr())
	log.Fatal(http.Serve(listener, cloud))
}
