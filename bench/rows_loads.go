package main

// loadRows time the reads that local memory does not answer.
var loadRows = []row{
	{"gain-pages", over(shopPages, compareGains)},
	{"gain-orm", over(shopObjects, compareGains)},
	{"gain-sale", over(flashSale, compareGains)},
	{"writes-pages", over(shopPages, compareUnderWrites)},
	{"writes-orm", over(shopObjects, compareUnderWrites)},
	{"writes-sale", over(flashSale, compareUnderWrites)},
}
