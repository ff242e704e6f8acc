-- How late did summer flights from New York leave, for each airport that they flew to?
-- Run with: zeolite --data data -f examples/flights.sql
SELECT a.faa, a.name, a.lat, a.lon, count(*) AS flights, round(avg(f.dep_delay), 1) AS avg_delay
FROM flights f                           -- Parquet
JOIN airports a ON f.dest = a.faa        -- CSV
JOIN airlines l ON f.carrier = l.carrier -- JSON
WHERE f.month BETWEEN 6 AND 8 AND l.name <> 'SkyWest Airlines Inc.'
GROUP BY a.faa, a.name, a.lat, a.lon
ORDER BY avg_delay DESC, faa;
