//go:build long

package main

import "testing"

// TestLongHazards is TestHazards for those that each need a module of their own, and so a build of their own.
func TestLongHazards(t *testing.T) { takeHazards(t, "testdata/hazards/long") }
