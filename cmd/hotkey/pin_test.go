package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPinWithNoEndSaysSo(t *testing.T) {
	useCluster(t, 1)
	require.Regexp(t, `shop +\S+ +no end +product:42`, succeeds(t, "pin", "--app", "shop", "product:42"))
}
