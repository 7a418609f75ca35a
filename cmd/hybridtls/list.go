package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/catalog"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

type listedAlgorithm struct {
	Name        string `json:"name"`
	CodePoint   uint16 `json:"code_point"`
	Class       string `json:"class"`
	PostQuantum bool   `json:"post_quantum"`
	Default     bool   `json:"default"`
	CAOnly      bool   `json:"ca_only,omitempty"`
	ClientBytes int    `json:"client_share_bytes,omitempty"`
	ServerBytes int    `json:"server_share_bytes,omitempty"`
}

func (a listedAlgorithm) row() []string {
	row := []string{a.Name, fmt.Sprintf("0x%04X", a.CodePoint), a.Class, yesNo(a.Default)}
	if a.CAOnly {
		row[3] = "for CAs only"
	}
	if a.ClientBytes > 0 {
		row = append(row, strconv.Itoa(a.ClientBytes), strconv.Itoa(a.ServerBytes))
	}
	return row
}

type listedSuite struct {
	Name      string `json:"name"`
	CodePoint uint16 `json:"code_point"`
	Default   bool   `json:"default"`
	QUIC      bool   `json:"quic"`
}

type listing struct {
	Groups     []listedAlgorithm `json:"groups"`
	Signatures []listedAlgorithm `json:"signatures"`
	Suites     []listedSuite     `json:"suites"`
}

func newListing() (l listing) {
	for _, g := range catalog.Named() {
		l.Groups = append(l.Groups, listedAlgorithm{
			Name: g.Name, CodePoint: uint16(g.ID), Class: g.Class.String(), PostQuantum: g.Class == hybrid.PostQuantum,
			Default:     settings.FindGroup(kex.Default(), g.ID) != nil,
			ClientBytes: g.KEM.PublicKeySize(), ServerBytes: g.KEM.CiphertextSize(),
		})
	}
	for _, s := range format.Builtin().AllSchemes() {
		class := hybrid.Classical
		if s.PostQuantum() {
			class = hybrid.PostQuantum
		}
		l.Signatures = append(l.Signatures, listedAlgorithm{
			Name: s.Name(), CodePoint: uint16(s.CodePoint()), Class: class.String(), PostQuantum: s.PostQuantum(),
			Default: slices.Contains(tlsext.DefaultSchemes(), s), CAOnly: sig.CAOnly(s),
		})
	}
	for _, s := range catalog.Suites() {
		builtin := keysched.SuiteByID(s.ID) != nil
		l.Suites = append(l.Suites, listedSuite{s.Name, s.ID, builtin, builtin})
	}
	return l
}

func newListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the key-exchange groups, signature schemes and cipher suites",
		Example: "  hybridtls list\n  hybridtls list --json | jq -r '.groups[] | select(.post_quantum).name'",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, out := newListing(), cmd.OutOrStdout()
			if asJSON {
				return printJSON(out, l)
			}
			rows := [][]string{{"GROUP", "CODE", "CLASS", "DEFAULT", "CLIENT BYTES", "SERVER BYTES"}}
			for _, g := range l.Groups {
				rows = append(rows, g.row())
			}
			rows = append(rows, nil, []string{"SIGNATURE SCHEME", "CODE", "CLASS", "DEFAULT"})
			for _, s := range l.Signatures {
				rows = append(rows, s.row())
			}
			rows = append(rows, nil, []string{"CIPHER SUITE", "CODE", "DEFAULT", "ON QUIC"})
			for _, s := range l.Suites {
				rows = append(rows, []string{s.Name, fmt.Sprintf("0x%04X", s.CodePoint), yesNo(s.Default), yesNo(s.QUIC)})
			}
			return printTable(out, rows)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
