package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/hotkey/hotkey/client"
)

// In a service, Config has Nodes in place of Standalone and Rules.
func Example() {
	c, err := client.New(client.Config{App: "shop", Standalone: true, Rules: []client.Rule{{Threshold: 10, Window: time.Minute}}})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()
	prices, err := client.NewCache(c, client.CacheConfig[int]{
		Prefix: "price:",
		Load:   func(context.Context, string) (int, error) { return 25, nil },
	})
	if err != nil {
		log.Panic(err)
	}

	for range 1000 {
		if _, err := prices.Get(context.Background(), "price:teapot"); err != nil {
			log.Panic(err)
		}
	}
	fmt.Println("hot:", c.IsHot("price:teapot"), "loads:", prices.Stats().Loads)
	// Output: hot: true loads: 10
}

func ExampleCache_Update() {
	ctx := context.Background()
	c, _ := client.New(client.Config{App: "shop", Standalone: true})
	defer c.Close()
	price := 25
	prices, _ := client.NewCache(c, client.CacheConfig[int]{
		Load: func(context.Context, string) (int, error) { return price, nil },
	})

	err := prices.Update(ctx, "price:teapot", func(context.Context) error {
		price = 19 // the transaction, commit included
		return nil
	})
	var failed *client.WriteError
	switch {
	case errors.As(err, &failed):
		log.Panic("not written: ", err)
	case errors.Is(err, client.ErrUnconfirmed):
		log.Print("written, and still being invalidated: ", err)
	}
	fmt.Println(prices.Get(ctx, "price:teapot"))
	// Output: 19 <nil>
}

func ExampleClient_Watch() {
	c, _ := client.New(client.Config{App: "shop", Standalone: true, Rules: []client.Rule{
		{Threshold: 2, Window: time.Second, Hold: time.Second},
	}})
	defer c.Close()
	c.Observe("user:42")
	c.Observe("user:42")

	for event := range c.Watch(context.Background()) {
		if fmt.Println(event.Key, "hot:", event.Hot); !event.Hot {
			break
		}
	}
	// Output:
	// user:42 hot: true
	// user:42 hot: false
}
