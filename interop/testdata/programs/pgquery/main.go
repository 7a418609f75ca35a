// Pgquery prints the text that a query returns from PostgreSQL.
//
//	pgquery URL QUERY
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

func main() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(ctx)
	var text string
	if err := conn.QueryRow(ctx, os.Args[2]).Scan(&text); err != nil {
		log.Fatal(err)
	}
	fmt.Println(text)
}
