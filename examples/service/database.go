package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/hotkey/hotkey/client"
)

// Products up to this id exist before anyone has written them.
const sampleProducts = 1000

type product struct {
	Name  string `json:"name"`
	Cents uint   `json:"cents"`
}

// database is a directory with a file for each product.
type database string

func (db database) path(id uint64) string { return filepath.Join(string(db), fmt.Sprint(id, ".json")) }

func (db database) read(id uint64) (p product, err error) {
	row, err := os.ReadFile(db.path(id))
	switch {
	case err == nil:
		err = json.Unmarshal(row, &p)
		return p, err
	case !errors.Is(err, fs.ErrNotExist):
		return p, err
	case id > sampleProducts:
		return p, client.ErrNotFound
	}
	return product{Name: fmt.Sprint("Product ", id), Cents: 999}, nil
}

func (db database) write(id uint64, p product) error {
	row, err := json.Marshal(p)
	if err = errors.Join(err, os.MkdirAll(string(db), 0o700)); err != nil {
		return err
	}
	return atomicwriter.WriteFile(db.path(id), row, 0o600)
}
