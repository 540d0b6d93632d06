package main

// loadRows time the reads that local memory does not answer.
var loadRows = []row{
	{"miss", missRow},
	{"tier", tierRow},
	{"many", manyRow},
	{"flat-out", over(shopObjects, compareFlatOut)},
	{"gain-pages", over(shopPages, compareGains)},
	{"gain-orm", over(shopObjects, compareGains)},
	{"gain-sale", over(flashSale, compareGains)},
	{"writes-pages", over(shopPages, compareUnderWrites)},
	{"writes-orm", over(shopObjects, compareUnderWrites)},
	{"writes-sale", over(flashSale, compareUnderWrites)},
}
