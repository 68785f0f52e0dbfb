// Speaks the protocol of ../README.md for one of the clients.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: peer CLIENT ADDRESS")
	}
	var handle func(words []string) string
	if name, address := os.Args[1], os.Args[2]; name == "river" {
		handle = openRiver(address).handle
	} else if open, known := clients[name]; known {
		handle = (&locker{open(address), map[threadKey]mutex{}}).handle
	} else {
		log.Fatalf("no such client: %s", name)
	}
	fmt.Println("ready")
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		fmt.Println(handle(strings.Split(requests.Text(), " ")))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func number(word string) int64 {
	return must(strconv.ParseInt(word, 10, 64))
}
