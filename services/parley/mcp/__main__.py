from parley.mcp import main

main()
