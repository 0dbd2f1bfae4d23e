package main

import "testing"

func TestEachMutantStillFitsTheSource(t *testing.T) {
	for _, m := range mutants() {
		if _, err := m.apply("../.."); err != nil {
			t.Error(err)
		}
	}
}
