# The demo's graph. After an edit: ekg-etl apply mapping.yaml && ekg-etl --mode incremental
version: 2

sources:
  shop:
    driver: sqlite3
    database: shop.db

tags:
  - {name: PII, category: data_classification}
  - {name: Catalogue, category: business_domain}

nodes:
  Customer:
    table: customers
    id: f'Cust_{id}'  # a Python expression over the row's columns
    tags: [PII]
    properties:
      name: {type: String, privacy_class: NON_PII}  # these customers are firms
      city: String
      email: {type: String, privacy_class: PII}

  Product:
    table: products
    id: f'Prod_{id}'
    tags: [Catalogue]
    properties:
      name: String
      price: Double

  Purchase:
    table: purchases
    id: f'Purch_{id}'
    change_mode: timestamp  # reads only recent rows, and checks the keys to find deletes
    watermark_column: updated_at
    properties:
      status: String
      updated_at: DateTime

edges:
  MADE:
    table: purchases
    id: f'Made_{id}'
    from: Customer
    from_id: f'Cust_{customer_id}'
    to: Purchase
    to_id: f'Purch_{id}'
    change_mode: timestamp
    watermark_column: updated_at

  INCLUDES:
    table: purchase_lines
    id: f'Line_{purchase_id}_{product_id}'
    from: Purchase
    from_id: f'Purch_{purchase_id}'
    to: Product
    to_id: f'Prod_{product_id}'
    properties:
      quantity: Int
