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
	var obey func(words []string) string
	if name, address := os.Args[1], os.Args[2]; name == "river" {
		obey = openRiver(address).obey
	} else if open, known := clients[name]; known {
		obey = (&locker{open(address), map[place]mutex{}}).obey
	} else {
		log.Fatalf("no such client: %s", name)
	}
	fmt.Println("ready")
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		fmt.Println(obey(strings.Split(orders.Text(), " ")))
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
