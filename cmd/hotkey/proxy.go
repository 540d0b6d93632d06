package main

import "errors"

type proxyCmd struct{}

func (*proxyCmd) Run() error { return errors.New("the proxy is not built yet") }
